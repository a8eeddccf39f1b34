"""The one loop that joins a policy, Sys0 and a world."""
