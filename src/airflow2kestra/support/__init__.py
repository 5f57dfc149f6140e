"""The run-time support package that is copied beside the scripts, and the compiler's index of it."""
