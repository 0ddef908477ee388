#include "format/change.h"

Block *changes_new_block(const Table *table)
{
    Block *changes = block_new(CHANGE_IMAGES + (size_t)2 * table->fields->len);

    changes->columns[CHANGE_OPERATION].type = changes->columns[CHANGE_ORDER].type = TYPE_INT;
    for (size_t i = 0; i < table->fields->len; i++)
        changes_old_image(changes)[i].type = changes_new_image(changes)[i].type = table_field(table, i)->type;
    return changes;
}

Block *commits_new_block(void)
{
    Block *commits = block_new(COMMIT_WIDTH);

    commits->columns[COMMIT_END_ORDER].type = TYPE_INT;
    commits->columns[COMMIT_TIME].type = TYPE_INSTANT;
    return commits;
}

bool changes_fit_table(const Block *changes, const Table *table)
{
    size_t fields = table->fields->len;

    return changes->width == CHANGE_IMAGES + 2 * fields &&
           changes->columns[CHANGE_OPERATION].type == TYPE_INT &&
           changes->columns[CHANGE_ORDER].type == TYPE_INT &&
           table_fits_columns(table, changes, CHANGE_IMAGES) &&
           table_fits_columns(table, changes, CHANGE_IMAGES + fields);
}

bool commits_fit(const Block *commits)
{
    return commits->width == COMMIT_WIDTH && commits->columns[COMMIT_END_ORDER].type == TYPE_INT &&
           commits->columns[COMMIT_TIME].type == TYPE_INSTANT;
}
