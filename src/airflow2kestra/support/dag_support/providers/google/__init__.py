"""Google Cloud and Workspace, on the libraries of Google."""
