"""Audio-visual networks that say whether a voice and a face move together."""
