"""The MuJoCo tabletop, its teacher and its replays."""
