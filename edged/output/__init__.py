"""FASTQ, SAM, BAM and the sequencing summary."""
