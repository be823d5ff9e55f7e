"""What can be learnt from called sequences."""
