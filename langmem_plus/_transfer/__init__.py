"""Memory in and out: exports, chat logs, facts from files and from other stores."""
