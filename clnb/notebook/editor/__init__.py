"""Help with typing a kernel: the kernel's side in Python, and the JupyterLab extension."""
