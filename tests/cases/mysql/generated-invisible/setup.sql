-- Right: hidden values are copied (7, 80, 9), generated columns equal the source's, and made keeps its value (a default expression is not a generated column).
-- servers: mariadb mysql-8 mysql-9
CREATE TABLE g (id INT PRIMARY KEY, a INT, virt INT AS (a+1) VIRTUAL, hidden INT INVISIBLE, sto INT AS (a*2) STORED, made DATETIME DEFAULT CURRENT_TIMESTAMP, tail VARCHAR(5)) ENGINE=InnoDB;
INSERT INTO g (id,a,hidden,made,tail) VALUES (1,10,7,'2001-01-01','x'),(2,20,8,'2002-02-02','y');
