"""Plans and stores what a parsed sheet changes on the site."""
