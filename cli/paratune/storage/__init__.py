"""Local paths and buckets; output folders and their manifests."""
