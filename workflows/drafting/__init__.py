"""`deadzone init`: from a folder of files to a commented study."""
