"""Words and their look: languages, dates, fonts, colours and icons."""
