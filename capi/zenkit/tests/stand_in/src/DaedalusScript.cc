#error "the drop-in should have replaced this source"
