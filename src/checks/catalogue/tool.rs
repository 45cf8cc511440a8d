checks! {}
