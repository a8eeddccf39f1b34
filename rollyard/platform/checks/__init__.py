"""What `rollyard check` asks of an implementation of each of the five interfaces."""
