"""From a validated call to commands on a device."""
