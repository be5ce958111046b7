-- The newest set of DDM files, and the earlier ones that are pinned. The record
-- lists a set's files, and the manifest says what they are.
CREATE TABLE IF NOT EXISTS lakelift_ddm (
    number   BIGINT NOT NULL PRIMARY KEY,
    manifest {text} NOT NULL,
    record   {text} NOT NULL
) {options};
