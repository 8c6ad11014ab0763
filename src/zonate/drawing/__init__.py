"""What the plots and the report both draw with. matplotlib is imported only when it is used."""
