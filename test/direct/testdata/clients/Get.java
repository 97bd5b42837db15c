class Get {
  public static void main(String[] urls) throws Exception {
    java.net.URI.create(urls[0]).toURL().openStream().close();
  }
}
