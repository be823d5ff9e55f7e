"""POD5, FAST5 and BLOW5 files as reads."""
