/* Only a way to make an image, which images.c supplies. */
