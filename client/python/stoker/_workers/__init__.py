"""What runs in the template process and the workers of a Python queue."""
