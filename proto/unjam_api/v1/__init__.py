"""Version 1 of the API: receiver.proto and the code generated from it."""
