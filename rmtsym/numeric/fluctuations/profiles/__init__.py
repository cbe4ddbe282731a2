"""The second order of traces and log dets that hold a variance profile."""
