"""The built-in extractor, which reads plain English statements by rule."""
