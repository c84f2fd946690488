/* The report as one HTML page that needs nothing else, and can ask for nothing. */
#pragma once

#include "audit/report/report.h"

/* The run's records, for the page's list of them. Starts zeroed. */
struct page_records {
    struct arena arena;
    struct buf rows, words;
    void *by_word;
    size_t word_count;
    uint64_t first_time, omitted;
};

/* A record_visitor; CONTEXT is the records. */
int page_records_add(const struct entry *entry, void *context);
void page_records_free(struct page_records *records);

void page_write(const struct run_report *report, const struct page_records *records,
                struct buf *out);
