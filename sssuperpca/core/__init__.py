"""Algorithms on arrays. The estimators and `sssuperpca.r` are the interfaces to them."""
