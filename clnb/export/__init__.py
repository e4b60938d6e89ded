"""What an application needs of a program: changes to its interface, a header, a host and JSON."""
