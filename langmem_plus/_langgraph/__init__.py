"""The faces that LangGraph and LangChain see."""
