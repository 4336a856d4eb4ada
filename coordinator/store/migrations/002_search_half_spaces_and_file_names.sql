-- The index now holds file names, and both spellings of words with a half-space.
-- It is only emptied here. The running coordinator fills it again in portions, so the start is not held up.

INSERT INTO search (search) VALUES ('delete-all');
UPDATE indexed SET upto = 0;
