"""Finding candidates: exact vector search, Chroma, and keywords."""
