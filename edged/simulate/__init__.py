"""A sequencer to rehearse with."""
