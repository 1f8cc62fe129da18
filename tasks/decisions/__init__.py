"""What outcomes mean on the ground: reach, autocorrelation and the share of ground to search."""
