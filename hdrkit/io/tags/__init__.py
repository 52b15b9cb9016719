"""What files say about their pictures, in EXIF, XMP, IPTC and ICC."""
