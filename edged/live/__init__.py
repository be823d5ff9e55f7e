"""The daemon: watcher, ledger, scheduler, workers and publisher."""
