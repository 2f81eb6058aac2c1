"""What the commands do. The command line imports each only when it is called."""
