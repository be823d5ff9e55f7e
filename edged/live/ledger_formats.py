"""The ledger's tables. A step that has been released never changes."""

# Each step leads from one format to the next, and a new ledger takes them all.
# Paths are blobs, because a file's name need not be valid UTF-8.
STEPS = (
    """
CREATE TABLE output_sets (
    id INTEGER PRIMARY KEY AUTOINCREMENT, marker TEXT NOT NULL, pass INTEGER NOT NULL DEFAULT 1,
    path BLOB, opened INTEGER NOT NULL DEFAULT 0, UNIQUE (marker, pass));
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, output_set INTEGER NOT NULL REFERENCES output_sets ON DELETE CASCADE,
    folder BLOB, stem TEXT, run_id TEXT, provisional INTEGER, info TEXT, model TEXT,
    reads INTEGER, bases INTEGER, pass_reads INTEGER, pass_bases INTEGER, skipped_reads INTEGER,
    repeated_reads INTEGER, published_reads INTEGER, published_files INTEGER, next_batch INTEGER,
    summary_bytes INTEGER, active_seconds REAL, UNIQUE (output_set, folder, stem));
CREATE TABLE files (
    id INTEGER PRIMARY KEY, output_set INTEGER NOT NULL REFERENCES output_sets ON DELETE CASCADE,
    path BLOB, fingerprint TEXT, identity TEXT, closed INTEGER, fault TEXT, reason TEXT,
    retry_at_start INTEGER, UNIQUE (output_set, path));
CREATE TABLE parts (
    id INTEGER PRIMARY KEY, output_set INTEGER NOT NULL,
    file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, run INTEGER NOT NULL, info TEXT,
    reads INTEGER, samples INTEGER, end_row INTEGER, next_row INTEGER, settled_reads INTEGER,
    settled_samples INTEGER, damaged_reads INTEGER, first_damage TEXT);
CREATE INDEX parts_by_file ON parts (file);
CREATE TABLE reads (output_set INTEGER, key BLOB, PRIMARY KEY (output_set, key)) WITHOUT ROWID;
CREATE TABLE parcels (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    stream TEXT, model TEXT, kinds TEXT, reads INTEGER, bases INTEGER, size_bytes INTEGER,
    summary BLOB, fastq BLOB, sam_header TEXT, sam BLOB);
CREATE INDEX parcels_by_stream ON parcels (run, stream);
CREATE TABLE renames (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, name TEXT);
""",
    """
CREATE TABLE statistics (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, content BLOB NOT NULL,
    reported TEXT NOT NULL);
CREATE TABLE analyses (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, content TEXT);
CREATE TABLE samples (
    run INTEGER REFERENCES runs ON DELETE CASCADE, name TEXT, content BLOB,
    PRIMARY KEY (run, name));
CREATE TABLE split_reads (
    output_set INTEGER REFERENCES output_sets ON DELETE CASCADE, parent BLOB, part TEXT,
    PRIMARY KEY (output_set, parent, part)) WITHOUT ROWID;
ALTER TABLE parcels ADD calls BLOB NOT NULL DEFAULT x'';
ALTER TABLE runs ADD generation INTEGER DEFAULT 1;
ALTER TABLE runs ADD stored_bytes INTEGER DEFAULT 0;
ALTER TABLE runs ADD redo_bytes INTEGER DEFAULT 0;
ALTER TABLE runs ADD redone_bytes INTEGER DEFAULT 0;
UPDATE runs SET stored_bytes = -1 WHERE reads > 0;
""",
)
