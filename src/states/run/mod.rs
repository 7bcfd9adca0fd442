//! One state run: order and requisites.
