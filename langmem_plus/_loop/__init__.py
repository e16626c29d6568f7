"""The loop: capture, consolidate, recall, forget, and the worker that runs its slow parts."""
