"""A visit in words, and on paper: the referral, the slips, the monthly list and the exported cases."""
