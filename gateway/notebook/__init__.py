"""What IPython and Jupyter load."""
