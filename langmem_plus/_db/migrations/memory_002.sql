-- `analyser` is the version of the text analyser that made the piece. The default covers the pieces that exist, so no
-- row is rewritten. The index finds outdated pieces, or that there are none, without a scan.
ALTER TABLE pieces ADD COLUMN analyser {int} NOT NULL DEFAULT 1;
CREATE INDEX pieces_analyser ON pieces (analyser, record);

-- A short line on when a record matters, such as "meals, recipes, restaurants". It is a further key to the record.
ALTER TABLE records ADD COLUMN matters {text};
