mod encoding;
mod vectors;
