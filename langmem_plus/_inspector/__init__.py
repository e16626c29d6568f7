"""The inspector: a local web page for looking at and correcting a memory."""
