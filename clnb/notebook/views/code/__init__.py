"""The Code view: listings, passes and the latest launch. A trace shows its source with it too."""
