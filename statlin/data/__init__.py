"""Frames of any library as named columns of numbers and factors."""
