-- Right: ids 2 and 3 remain, each with 4000 characters; the rows inside the zstd payload event are applied.
-- servers: mysql-8 mysql-9
CREATE TABLE cz (id INT PRIMARY KEY, t TEXT) ENGINE=InnoDB;
INSERT INTO cz VALUES (1,'a'),(2,'b');
