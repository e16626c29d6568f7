"""Reading a memory a page at a time, for a person who is looking for something."""
