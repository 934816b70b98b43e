"""What passes of several kinds share. No file here is a pass."""
