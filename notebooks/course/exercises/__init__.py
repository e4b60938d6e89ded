"""The exercises: a module for each lesson. Every module here is found by itself."""
