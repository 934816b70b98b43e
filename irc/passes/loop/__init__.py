"""Passes that make loops on buffers, and get them ready for C."""
