"""Jammer suppression: the `Suppressor` interface, its implementations, selection and robust PCA."""
