-- The web shop of shop.postgres.sql for MariaDB: the same tables, counts and distributions.
-- Set @scale first; scale 1 is 1.65 million rows.
set rand_seed1 = 42, rand_seed2 = 4242, foreign_key_checks = 0;
create table customer (id bigint auto_increment primary key, ref char(36) not null, name varchar(80) not null,
  email varchar(120) not null, country char(2) not null, joined datetime(6) not null, prefs json);
create table purchase (id bigint auto_increment primary key, customer_id bigint not null, status varchar(12) not null,
  placed datetime(6) not null, total decimal(12,2) not null, note text);
create table line (purchase_id bigint not null, n int not null, product int not null, quantity int not null,
  price decimal(10,2) not null, discount decimal(4,2) not null, shipped date, mode varchar(12) not null,
  primary key(purchase_id,n));
create table event (id bigint auto_increment primary key, at datetime(6) not null, customer_id bigint,
  kind varchar(12) not null, ms double, addr varchar(45), detail json);

-- 2,000 words, each padded to 9 characters.
select group_concat(rpad(left(md5(seq),3+seq%7),9) separator '') into @words from seq_1_to_2000;
set @words = cast(@words as binary), @customers = cast(50000*@scale as unsigned);
set @word = 'convert(rtrim(substr(@words,1+9*round(pow(rand(),SKEW)*1999),9)) using ascii)';
set @even = replace(@word,'SKEW',1), @likely = replace(@word,'SKEW',2), @skewed = replace(@word,'SKEW',3);
execute immediate concat('insert into customer select seq,
  insert(insert(insert(insert(md5(concat(''c'',seq)),21,0,''-''),17,0,''-''),13,0,''-''),9,0,''-''),
  concat(',@likely,','' '',',@even,'),
  concat(',@even,',seq,''@'',elt(1+round(pow(rand(),2)*3),''example.com'',''example.org'',''mail.example'',''shop.example'')),
  elt(1+round(pow(rand(),2)*7),''US'',''DE'',''FR'',''GB'',''JP'',''BR'',''IN'',''SE''),
  timestamp''2019-01-01 00:00:00''+interval round((seq+rand())*97e6) microsecond,
  if(rand()<.7,json_object(''lang'',elt(1+round(rand()*2),''en'',''de'',''fr''),''news'',rand()<.5),null)
  from seq_1_to_',@customers);
execute immediate concat('insert into purchase select seq,1+round(pow(rand(),2)*(@customers-1)),
  elt(1+round(pow(rand(),4)*4),''delivered'',''shipped'',''paid'',''returned'',''new''),
  timestamp''2021-01-01 00:00:00''+interval round((seq+rand())*11e6) microsecond,round(pow(rand(),3)*900+5,2),
  if(rand()<.2,concat_ws('' '',',@skewed,',',@skewed,',',@skewed,'),null)
  from seq_1_to_',@customers*6);
execute immediate concat('insert into line select straight_join p.seq,n.seq,1+round(pow(rand(),3)*19999),
  1+round(pow(rand(),4)*9),round(pow(rand(),2)*200+1,2),round(round(pow(rand(),5)*6)*.05,2),
  if(rand()<.95,date''2021-01-01''+interval p.seq div 7854+round(rand()*5) day,null),
  elt(1+round(pow(rand(),2)*3),''post'',''courier'',''pickup'',''freight'')
  from seq_1_to_',@customers*6,' p, seq_1_to_5 n where n.seq<=1+p.seq%5');
execute immediate concat('insert into event select seq,
  timestamp''2024-01-01 00:00:00''+interval round((seq+rand())*2e5) microsecond,
  if(rand()<.8,1+round(pow(rand(),2)*(@customers-1)),null),
  elt(1+round(pow(rand(),3)*4),''view'',''search'',''cart'',''login'',''checkout''),round(pow(rand(),3)*900,1),
  inet_ntoa(inet_aton(''198.18.0.0'')+round(pow(rand(),2)*131000)),
  json_object(''q'',',@skewed,',''path'',concat(''/p/'',round(pow(rand(),3)*19999)),''mobile'',rand()<.6)
  from seq_1_to_',@customers*8);

alter table customer add unique(email);
alter table purchase add key(customer_id), add foreign key(customer_id) references customer(id);
alter table line add key(product), add foreign key(purchase_id) references purchase(id);
alter table event add key(at), add key(customer_id), add foreign key(customer_id) references customer(id);
analyze table customer, purchase, line, event;
