"""The flags and files of the scripts that infermeter replaces."""
