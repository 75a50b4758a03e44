"""The stages that both modes share: prepare each view, fuse the views, read out clusters."""
