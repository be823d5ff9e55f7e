"""Signal to bases: scale, chunk, infer, decode, stitch."""
