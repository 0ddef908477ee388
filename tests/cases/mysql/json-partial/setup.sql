-- Right: v=2 and j is {"n": 7, "pad": ..., "tags": ["a", "z"]} with no "tmp"; or the agent stops with a clear error; the update is never skipped.
-- servers: mysql-8 mysql-9
CREATE TABLE jp (id INT PRIMARY KEY, j JSON, v INT) ENGINE=InnoDB;
INSERT INTO jp VALUES (1,JSON_OBJECT('n',1,'tmp','x','pad',REPEAT('p',500),'tags',JSON_ARRAY('a','b')),0);
